data {
  int<lower=0> N;
  vector[N] y;
}
parameters {
  sum_to_zero_vector[N] effect;
}
model {
  effect ~ normal(0, 2);
  y ~ normal(effect, 1);
}
