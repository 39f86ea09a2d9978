data {
  int<lower=0> N;
  vector[N] y;
}
parameters {
  real low;
  real<lower=low> high;
}
model {
  low ~ normal(0, 1);
  high ~ normal(0, 1);
  y ~ normal(high - low, 1);
}
