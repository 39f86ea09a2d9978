// Paired comparisons (Bradley and Terry 1952), with ties as in Davidson (1970).
//   win : tie : loss = exp(lead / 2) : tie : exp(-lead / 2)
//   lead = ability[first] - ability[second] + home + X beta,  ability ~ normal(W gamma, scale)
functions {
#include priors.stan
#include matches/functions.stan

  // exp(-lead) but for X, from the winner's side. An exp a player is far cheaper than one a match.
  vector odds_against(vector ability, array[] int winner, array[] int loser, vector side,
                      vector home, int homes) {
    vector[rows(side)] odds = exp(ability)[loser] .* exp(-ability)[winner];
    if (homes) odds .*= exp(-home[1] * side);
    return odds;
  }

  // For each match, minus categorical_logit_lpmf(win or tie | [lead / 2, log(tie), -lead / 2]').
  // Without ties, that is minus bernoulli_logit_lpmf(1 | lead).
  vector negative_log_lik(vector tied, vector odds, vector tie, int ties) {
    vector[rows(tied)] inverse_probability = 1 + odds;
    if (ties) {
      vector[rows(tied)] odds_of_tie = tie[1] * sqrt(odds);
      inverse_probability = (inverse_probability + odds_of_tie) ./ (1 - tied + tied .* odds_of_tie);
    }
    return log(inverse_probability);
  }
}
data {
#include rows.stan
  int<lower=2> P;  // players
  int<lower=0> F;  // further players, who have not played and are only predicted
  // In a tie, the first-named player stands as the winner.
  array[N] int<lower=1, upper=P + F> winner;
  array[N] int<lower=1, upper=P + F> loser;
  vector<lower=-1, upper=1>[N] side;  // 1 where the winner is named first, else -1
  vector<lower=0, upper=1>[N] tied;
  vector<lower=0>[P] information;     // roughly, the precision that each player's games give
  int<lower=0, upper=1> sum_to_zero;  // for maximum likelihood, which cannot place the mean
  int<lower=0, upper=1> scale_known;
  vector<lower=0>[scale_known] scale_constant;
  matrix[1 - scale_known, 8] scale_prior;
  int<lower=0, upper=1> homes;
  matrix[homes, 8] home_prior;
  int<lower=0, upper=1> ties;
  matrix[ties, 8] tie_prior;
  int<lower=0> C;                     // covariates of a match, which favour the first-named player
  matrix[N, C] X;
  int<lower=0> A;                     // covariates of a player, less their mean
  matrix[P, A] W;
  matrix[F, A] W_new;
  matrix[C + A, C + A] basis;         // as in a regression
  matrix[C + A, 8] theta_prior;
}
parameters {
  vector<lower=lower_bounds(scale_prior), upper=upper_bounds(scale_prior)>[1 - scale_known] scale;
  vector<lower=lower_bounds(home_prior), upper=upper_bounds(home_prior)>[homes] home;
  vector<lower=lower_bounds(tie_prior), upper=upper_bounds(tie_prior)>[ties] tie;
  vector<lower=lower_bounds(theta_prior), upper=upper_bounds(theta_prior)>[C + A] theta;
  vector[P] raw;  // the abilities, standardised
  vector[F] raw_new;
}
transformed parameters {
  real spread = sum(scale) + sum(scale_constant);  // the scale, whether estimated or known
  vector[C + A] beta = basis * theta;              // ending with gamma
  vector[P] ability = unstandardise(raw, spread, information, sum_to_zero);
  if (A > 0) ability += drawn_towards(W * tail(beta, A), spread, information);
}
model {
  target += log_jacobian_of_raw(raw, spread, information, sum_to_zero);
  if (A > 0) target += normal_lpdf(ability | W * tail(beta, A), spread);
  else target += normal_lpdf(ability | 0, spread);
  if (F > 0) target += std_normal_lpdf(raw_new);
  if (C + A > 0) target += priors_lpdf(theta | theta_prior);
  target += priors_lpdf(scale | scale_prior);
  target += priors_lpdf(home | home_prior);
  target += priors_lpdf(tie | tie_prior);
  if (!prior_only) {
    vector[N] odds = odds_against(ability, winner, loser, side, home, homes);
    if (C > 0) odds .*= exp(-side .* (X * head(beta, C)));
    target += -dot_product(weight, negative_log_lik(tied, odds, tie, ties));
  }
}
generated quantities {
  vector[pointwise * N] log_lik;
  matrix[predictive * N, 2 + ties] y_mean;  // the first-named player wins, (ties,) loses
  vector[simulate * N] y_rep;
  if (pointwise || predictive) {
    vector[P + F] everyone;
    everyone[1:P] = ability;
    if (F > 0) everyone[(P + 1):(P + F)] = W_new * tail(beta, A) + spread * raw_new;
    vector[N] odds = odds_against(everyone, winner, loser, side, home, homes);
    if (C > 0) odds .*= exp(-side .* (X * head(beta, C)));
    if (pointwise) log_lik = -negative_log_lik(tied, odds, tie, ties);
    if (predictive) {
      vector[N] against_first = exp(side .* log(odds));
      vector[N] never = rep_vector(0, N);
      vector[N] always = rep_vector(1, N);
      y_mean[:, 1] = exp(-negative_log_lik(never, against_first, tie, ties));
      if (ties) y_mean[:, 2] = exp(-negative_log_lik(always, odds, tie, ties));
      y_mean[:, 2 + ties] = exp(-negative_log_lik(never, 1 ./ against_first, tie, ties));
    }
    if (simulate) for (n in 1:N) y_rep[n] = categorical_rng(y_mean[n]' / sum(y_mean[n]));
  }
}
