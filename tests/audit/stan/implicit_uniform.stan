data {
  int<lower=0> N;
  vector[N] y;
}
parameters {
  real<lower=-4, upper=4> mu;
  real<lower=0, upper=5> sigma;
}
model {
  for (n in 1 : N)
    y[n] ~ normal(mu, sigma);
}
