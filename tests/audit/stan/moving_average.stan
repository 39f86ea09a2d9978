data {
  int<lower=0> N;
  vector[N] y;
}
parameters {
  real<lower=-1, upper=1> theta;
}
model {
  vector[N] err;
  err[1] = y[1];
  for (t in 2 : N) {
    err[t] = y[t] - theta * err[t - 1];
  }
  theta ~ normal(0, 1);
  err ~ normal(0, 1);
}
