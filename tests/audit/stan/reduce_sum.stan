functions {
  real partial_sum_lpmf(array[] int slice, int start, int end, real lambda) {
    return poisson_lupmf(slice | lambda);
  }
}
data {
  int<lower=0> N;
  array[N] int<lower=0> k;
}
parameters {
  real<lower=0> lambda;
}
model {
  lambda ~ gamma(2, 1);
  target += reduce_sum(partial_sum_lupmf, k, 1, lambda);
}
