// Multinomial logit regression for unordered categories 1..K, with category 1 as the baseline.
//   log(P(y = k) / P(y = 1)) = X beta[:, k - 1]
functions {
#include priors.stan

  // Against each row's own category, so that exp overflows only where the likelihood is zero.
  // The baseline takes that category's place in the sum, which saves an exp.
  vector row_log_lik(matrix X, vector beta, matrix chosen) {
    array[cols(chosen)] vector[rows(X)] eta;
    for (k in 1:cols(chosen)) eta[k] = X * segment(beta, (k - 1) * cols(X) + 1, cols(X));
    vector[rows(X)] own = eta[1] .* chosen[:, 1];
    for (k in 2:cols(chosen)) own += eta[k] .* chosen[:, k];
    vector[rows(X)] total = rep_vector(1, rows(X));
    for (k in 1:cols(chosen)) total += exp(eta[k] .* (1 - chosen[:, k]) - own);
    return -log(total);
  }
}
data {
#include rows.stan
  int<lower=1> P;
  matrix[N, P] X;
  int<lower=2> K;
  matrix<lower=0, upper=1>[N, K - 1] chosen;  // marks each row's category; none for the baseline
  // The coefficients are basis * theta. The default basis whitens X and treats all categories
  // alike, so the choice of baseline changes nothing but the display.
  matrix[P * (K - 1), P * (K - 1)] basis;
  matrix[P * (K - 1), 8] theta_prior;
}
parameters {
  vector<lower=theta_prior[:, 5], upper=theta_prior[:, 6]>[P * (K - 1)] theta;
}
transformed parameters {
  vector[P * (K - 1)] beta = basis * theta;
}
model {
  target += priors_lpdf(theta | theta_prior);
  if (!prior_only) {
    target += dot_product(weight, row_log_lik(X, beta, chosen));
  }
}
generated quantities {
  vector[pointwise * N] log_lik;
  matrix[predictive * N, K] y_mean;
  vector[simulate * N] y_rep;
  if (pointwise) log_lik = row_log_lik(X, beta, chosen);
  if (predictive) {
    for (k in 1:K) {
      matrix[N, K - 1] marks = rep_matrix(one_hot_row_vector(K, k)[2:K], N);
      y_mean[:, k] = exp(row_log_lik(X, beta, marks));
    }
  }
  if (simulate) for (n in 1:N) y_rep[n] = categorical_rng(y_mean[n]' / sum(y_mean[n]));
}
