// Log-linear structure in a square table, such as symmetry or quasi-symmetry.
//   cell ~ categorical(p),  p = softmax(basis * theta)
// The prior is the Dirichlet on the cells, conditioned on the structure (Diaconis and Ylvisaker
// 1979). Its normalising constant is estimated.
data {
#include rows.stan
#include two_way/data.stan
  real<lower=0> concentration;
  int<lower=1> P;
  matrix[I * J, P] basis;
}
transformed data {
#include two_way/cells.stan
}
parameters {
  vector[P] theta;
}
transformed parameters {
  vector[I * J] log_p = log_softmax(basis * theta);
}
model {
  target += concentration * sum(log_p);
  if (!prior_only) target += dot_product(weight, log_p[cell]);
}
generated quantities {
#include two_way/outputs.stan
}
