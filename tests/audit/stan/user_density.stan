functions {
  #include parts/rate_prior.stan
}
data {
  int<lower=0> N;
  array[N] int<lower=0> k;
}
parameters {
  real<lower=0> lambda;
}
model {
  lambda ~ rate_prior(1);
  k ~ poisson(lambda);
}
