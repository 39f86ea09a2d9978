functions {
  void whole_model_lp(array[] int counts, real rate) {
    rate ~ gamma(2, 1);
    counts ~ poisson(rate);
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
  whole_model_lp(k, lambda);
}
