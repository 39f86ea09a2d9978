data {
  int<lower=0> N;
  vector[N] y;
}
parameters {
  real mu;
}
model {
  mu ~ normal(0, 3);
  target += -0.5 * dot_self(y - mu);
}
