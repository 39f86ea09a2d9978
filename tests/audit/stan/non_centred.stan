data {
  int<lower=0> N;
  vector[N] y;
}
parameters {
  real mu;
  real<lower=0> tau;
  vector[N] z;
}
transformed parameters {
  vector[N] theta = mu + tau * z;
}
model {
  mu ~ normal(0, 3);
  tau ~ cauchy(0, 1);
  z ~ std_normal();
  y ~ normal(theta, 1);
}
