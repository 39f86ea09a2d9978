data {
  int<lower=0> N;
  array[N] int<lower=0> k;
}
parameters {
  simplex[N] p;
}
model {
  p ~ dirichlet(rep_vector(2, N));
  k ~ multinomial(p);
}
