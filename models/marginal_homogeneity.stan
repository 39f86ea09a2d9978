// A square table whose two margins are equal.
// Then the pairs that change level flow into each level as fast as out of it, so their shares are
// flow = diag(origin) * jump, where origin is the stationary vector of the Markov chain jump.
//
// Any table is such a table times exp(u[i] - u[j]). The prior is the Dirichlet on the cells,
// conditioned on u = 0, which is also what turns quasi-symmetry into symmetry. Its normalising
// constant is estimated.
data {
#include rows.stan
#include two_way/data.stan
  real<lower=0> concentration;
}
transformed data {
#include two_way/cells.stan
  array[I, I - 1] int other;
  for (i in 1:I) for (j in 1:(I - 1)) other[i, j] = j + (j >= i);
  // Adding 1 / I to each entry removes the zero eigenvalue of the two Laplacians below.
  matrix[I, I] even = rep_matrix(1.0 / I, I, I);
}
parameters {
  vector[I] stay_ratio;  // each diagonal cell over all the cells off the diagonal, as a log
  array[I] vector[I - 2] jump_ratio;
}
transformed parameters {
  vector[I * I] log_p;
  real log_volume;  // the Jacobian of u and of this parameterisation
  {
    vector[I + 1] log_share = log_softmax(append_row(stay_ratio, 0));
    matrix[I, I] jump = rep_matrix(0, I, I);
    array[I] vector[I - 1] log_jump;
    for (i in 1:I) {
      log_jump[i] = log_softmax(append_row(0, jump_ratio[i]));
      for (j in 1:(I - 1)) jump[i, other[i, j]] = exp(log_jump[i, j]);
    }
    matrix[I, I] balance = identity_matrix(I) - jump' + even;
    vector[I] origin = balance \ rep_vector(1.0 / I, I);
    matrix[I, I] flow = diag_pre_multiply(origin, jump);
    for (i in 1:I) {
      log_p[(i - 1) * I + i] = log_share[i];
      for (j in 1:(I - 1)) {
        log_p[(i - 1) * I + other[i, j]] = log_share[I + 1] + log(origin[i]) + log_jump[i, j];
      }
    }
    log_volume = log_determinant(diag_matrix(2 * origin) - flow - flow' + even)
                 - log_determinant(balance) - sum(log(origin));
  }
}
model {
  target += concentration * sum(log_p) + log_volume;
  if (!prior_only) target += dot_product(weight, log_p[cell]);
}
generated quantities {
#include two_way/outputs.stan
}
