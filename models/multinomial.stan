// Multinomial logit regression for unordered categories 1..K, with category 1 as the baseline.
//   log(P(y = k) / P(y = 1)) = X beta[:, k - 1]
functions {
#include priors.stan

  // Against each row's own category, so that exp overflows only where the likelihood is zero.
  vector row_log_lik(matrix eta, matrix chosen) {
    vector[rows(eta)] own = eta[:, 1] .* chosen[:, 1];
    for (k in 2:cols(eta)) own += eta[:, k] .* chosen[:, k];
    vector[rows(eta)] total = exp(-own);
    for (k in 1:cols(eta)) total += exp(eta[:, k] - own);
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
    target += dot_product(weight, row_log_lik(X * to_matrix(beta, P, K - 1), chosen));
  }
}
generated quantities {
  vector[pointwise * N] log_lik;
  matrix[predictive * N, K] y_mean;
  vector[simulate * N] y_rep;
  if (pointwise || predictive) {
    matrix[N, K - 1] eta = X * to_matrix(beta, P, K - 1);
    if (pointwise) log_lik = row_log_lik(eta, chosen);
    if (predictive) {
      for (k in 1:K) {
        y_mean[:, k] = exp(row_log_lik(eta, rep_matrix(one_hot_row_vector(K, k)[2:K], N)));
      }
    }
    if (simulate) for (n in 1:N) y_rep[n] = categorical_rng(y_mean[n]' / sum(y_mean[n]));
  }
}
