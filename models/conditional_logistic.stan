// Conditional logistic regression, for matched sets and for choices among alternatives.
//   P(these members are the cases | their number) = exp(sum of their eta) / the same over all
//   subsets of that size,  eta = offset + X beta + group effects
// A row is a set, seen from one of its members. The others are that member's rivals.
functions {
#include regression/functions.stan

  // Element m + 1 is the sum, over every m members, of the product of their odds.
  array[] vector subset_sums(array[] vector log_odds, int most) {
    int N = rows(log_odds[1]);
    array[most + 1] vector[N] total = rep_array(rep_vector(0, N), most + 1);
    total[1] = rep_vector(1, N);
    for (j in 1:size(log_odds)) {
      vector[N] odds = exp(log_odds[j]);
      for (back in max(most - j + 1, 1):most) {
        int m = most + 1 - back;
        total[m + 1] += total[m] .* odds;
      }
    }
    return total;
  }

  // For each row, the sum over subsets of its own size `m`.
  vector of_size(array[] vector total, array[] int m, int less) {
    vector[size(m)] found = rep_vector(0, size(m));
    for (k in 1:size(total)) found += is_equal(m, k - 1 + less) .* total[k];
    return found;
  }

  // With one case, this is categorical_logit_lpmf(the case | eta). Measuring eta from the cases'
  // mean makes the numerator one.
  vector row_log_lik(array[] int y, matrix rival_y, array[] int cases, vector eta,
                     array[] vector rival_eta) {
    vector[rows(eta)] centre = to_vector(y) .* eta;
    for (j in 1:size(rival_eta)) centre += rival_y[:, j] .* rival_eta[j];
    centre ./= to_vector(cases);
    array[size(rival_eta) + 1] vector[rows(eta)] log_odds;
    for (j in 1:size(rival_eta)) log_odds[j] = rival_eta[j] - centre;
    log_odds[size(rival_eta) + 1] = eta - centre;
    return -log(of_size(subset_sums(log_odds, max(cases)), cases, 0));
  }

  // The probability that each row's own member is among the cases.
  vector chance_of_case(array[] int cases, vector eta, array[] vector rival_eta) {
    int most = max(max(cases), 1);
    array[size(rival_eta)] vector[rows(eta)] log_odds;
    for (j in 1:size(rival_eta)) log_odds[j] = fmin(rival_eta[j] - eta, 600.0 / most);
    array[most + 1] vector[rows(eta)] total = subset_sums(log_odds, most);
    vector[rows(eta)] with_it = of_size(total, cases, 1);
    return with_it ./ (with_it + of_size(total, cases, 0));
  }
}
data {
#include regression/data.stan
  vector[N] offsets;
  array[N] int<lower=0, upper=1> y;
  array[N] int<lower=0> cases;  // in the whole set
  // The same data for each rival, side by side. A set with fewer has offsets of -1e10 for the rest.
  int<lower=1> J;
  matrix[N, J * P] rival_X;
  matrix[N, J] rival_offsets;
  matrix<lower=0, upper=1>[N, J] rival_y;
  matrix[N, J * S] rival_Z;
  array[N, J * S] int rival_member;
}
parameters {
  vector<lower=lower_bounds(theta_prior), upper=upper_bounds(theta_prior)>[B] theta;  // see beta
  vector<lower=lower_bounds(group_sd_prior), upper=upper_bounds(group_sd_prior)>[Q] group_sd;
  vector<lower=0, upper=1>[R] partial_cor;
  vector[U] z;  // the group effects, standardised
}
transformed parameters {
  vector[B] beta = basis * theta;  // the coefficients
  if (M > 0) beta = basis * monotonic(theta, steps);
  matrix[Q, Q] L = recentre * covariance_factor(group_sd, partial_cor, pair);
  vector[U] effect = group_effects(z, L, levels, width);
}
model {
  target += priors_lpdf(theta | theta_prior);
  if (G > 0) target += priors_lpdf(group_sd | group_sd_prior) + std_normal_lpdf(z);
  if (R > 0) target += priors_lpdf(partial_cor | partial_cor_prior);
  if (!prior_only) {
    vector[N] eta = offsets + X * beta;
    if (G > 0) eta += group_terms(Z, member, effect);
    array[J] vector[N] rival_eta;
    for (j in 1:J) {
      rival_eta[j] = rival_offsets[:, j];
      if (P > 0) rival_eta[j] += rival_X[:, (j * P - P + 1):(j * P)] * beta;
      if (G > 0) rival_eta[j] += group_terms(rival_Z[:, (j * S - S + 1):(j * S)],
                                             rival_member[:, (j * S - S + 1):(j * S)], effect);
    }
    target += dot_product(weight, row_log_lik(y, rival_y, cases, eta, rival_eta));
  }
}
generated quantities {
  vector[Q] sd = standard_deviations(L);
  vector[R] cor = correlations(L, pair);
  vector[pointwise * N] log_lik;
  vector[predictive * N] y_mean;
  vector[simulate * N] y_rep;
  if (pointwise || predictive) {
    vector[N] eta = offsets + X * beta;
    if (G > 0) eta += group_terms(Z, member, effect);
    array[J] vector[N] rival_eta;
    for (j in 1:J) {
      rival_eta[j] = rival_offsets[:, j];
      if (P > 0) rival_eta[j] += rival_X[:, (j * P - P + 1):(j * P)] * beta;
      if (G > 0) rival_eta[j] += group_terms(rival_Z[:, (j * S - S + 1):(j * S)],
                                             rival_member[:, (j * S - S + 1):(j * S)], effect);
    }
    if (pointwise) log_lik = row_log_lik(y, rival_y, cases, eta, rival_eta);
    if (predictive) y_mean = chance_of_case(cases, eta, rival_eta);
    if (simulate) y_rep = to_vector(bernoulli_rng(y_mean));
  }
}
