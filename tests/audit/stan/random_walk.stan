data {
  int<lower=0> N;
  vector[N] y;
}
parameters {
  vector[N] level;
}
model {
  level[1] ~ normal(0, 2);
  level[2 : N] ~ normal(level[1 : (N - 1)], 0.5);
  y ~ normal(level, 1);
}
