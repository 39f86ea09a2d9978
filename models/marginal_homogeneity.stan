// A square table whose two margins are equal.
// Then the pairs that change level flow into each level as fast as out of it, so their shares are
// flow = diag(origin) * jump, where origin is the stationary vector of the Markov chain jump.
//
// Any table is such a table times exp(u[i] - u[j]). The prior is the Dirichlet on the cells,
// conditioned on u = 0, which is also what turns quasi-symmetry into symmetry. Its normalising
// constant is estimated.
functions {
#include two_way/functions.stan
}
data {
#include two_way/data.stan
  real<lower=0> concentration;
}
transformed data {
  array[N] int cell = cell_of(x, y, J);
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
  matrix[I, J] p = joint_rates(log_p, I, J);
  matrix[I, J] conditional = conditional_rates(log_p, I, J);
  vector[I] first = p * rep_vector(1, J);
  vector[J] second = p' * rep_vector(1, I);

  // The likelihood is of both variables. Predictions are of the second given the first.
  vector[pointwise * N] log_lik;
  matrix[predictive * N, J] y_mean;
  vector[simulate * N] y_rep;
  if (pointwise) log_lik = log_p[cell];
  if (predictive) y_mean = conditional[x];
  if (simulate) for (n in 1:N) y_rep[n] = categorical_rng(conditional[x[n]]');
}
