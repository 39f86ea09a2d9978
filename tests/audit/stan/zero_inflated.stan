data {
  int<lower=0> N;
  array[N] int<lower=0> k;
}
parameters {
  real<lower=0, upper=1> theta;
  real<lower=0> lambda;
}
model {
  lambda ~ gamma(2, 1);
  for (n in 1 : N) {
    if (k[n] == 0) {
      target += log_sum_exp(log(theta), log1m(theta) + poisson_lpmf(k[n] | lambda));
    } else {
      target += log1m(theta) + poisson_lpmf(k[n] | lambda);
    }
  }
}
