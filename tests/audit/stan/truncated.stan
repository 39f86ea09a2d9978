data {
  int<lower=0> N;
  vector[N] y;
}
parameters {
  real<lower=-1, upper=2> mu;
}
model {
  mu ~ normal(1, 2);
  for (n in 1 : N)
    y[n] ~ normal(mu, 1.5) T[-1, 4];
}
