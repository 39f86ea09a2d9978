// Paired comparisons (Bradley and Terry 1952), with ties as in Davidson (1970).
//   win : tie : loss = exp(lead / 2) : tie : exp(-lead / 2)
//   lead = ability[first] - ability[second] + home,  ability ~ normal(0, scale)
functions {
#include priors.stan

  // The odds against each winner. One exp for each player is far cheaper than one for each match.
  vector odds_against(vector ability, array[] int winner, array[] int loser, vector side,
                      vector home, int homes) {
    vector[rows(side)] odds = exp(ability)[loser] .* exp(-ability)[winner];
    if (homes) odds .*= exp(-home[1] * side);
    return odds;
  }

  // One over the probability of each result.
  vector rarity(vector odds, vector tied, vector tie, int ties) {
    vector[rows(tied)] result = 1 + odds;
    if (ties) {
      vector[rows(tied)] drawn = tie[1] * sqrt(odds);
      result = (result + drawn) ./ (1 - tied + tied .* drawn);
    }
    return result;
  }
}
data {
#include rows.stan
  int<lower=2> P;
  // In a tie, the first-named player stands as the winner.
  array[N] int<lower=1, upper=P> winner;
  array[N] int<lower=1, upper=P> loser;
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
}
parameters {
  vector<lower=scale_prior[:, 5], upper=scale_prior[:, 6]>[1 - scale_known] scale;
  vector<lower=home_prior[:, 5], upper=home_prior[:, 6]>[homes] home;
  vector<lower=tie_prior[:, 5], upper=tie_prior[:, 6]>[ties] tie;
  vector[P] raw;
}
transformed parameters {
  // Each raw value is in units of its ability's rough posterior sd: non-centred for a newcomer,
  // centred for a veteran. The one direction that moves all abilities alike, which the matches
  // cannot see, is taken out and put back as `level`, which is standard normal.
  real spread = sum(scale) + sum(scale_constant);
  vector[P] precision = information + inv_square(spread);
  vector[P] relative = raw ./ sqrt(precision);
  relative -= mean(relative);
  real level = dot_product(raw, sqrt(precision)) / sqrt(sum(precision));
  vector[P] ability = relative + (1 - sum_to_zero) * level * spread / sqrt(P);
}
model {
  target += normal_lpdf(relative | 0, spread) - 0.5 * square(level);
  target += log(spread) + 0.5 * (log(mean(precision)) - sum(log(precision)));  // the Jacobian
  target += priors_lpdf(scale | scale_prior) + priors_lpdf(home | home_prior);
  target += priors_lpdf(tie | tie_prior);
  if (!prior_only) {
    vector[N] odds = odds_against(relative, winner, loser, side, home, homes);
    target += -dot_product(weight, log(rarity(odds, tied, tie, ties)));
  }
}
generated quantities {
  vector[pointwise * N] log_lik;
  matrix[predictive * N, 2 + ties] y_mean;  // the first-named player wins, (ties,) loses
  vector[simulate * N] y_rep;
  if (pointwise || predictive) {
    vector[N] odds = odds_against(relative, winner, loser, side, home, homes);
    if (pointwise) log_lik = -log(rarity(odds, tied, tie, ties));
    if (predictive) {
      vector[N] against_first = exp(side .* log(odds));
      vector[N] never = rep_vector(0, N);
      vector[N] always = rep_vector(1, N);
      y_mean[:, 1] = 1 ./ rarity(against_first, never, tie, ties);
      if (ties) y_mean[:, 2] = 1 ./ rarity(odds, always, tie, ties);
      y_mean[:, 2 + ties] = 1 ./ rarity(1 ./ against_first, never, tie, ties);
    }
    if (simulate) for (n in 1:N) y_rep[n] = categorical_rng(y_mean[n]' / sum(y_mean[n]));
  }
}
