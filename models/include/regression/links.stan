// Here F is the inverse of link 1 (logit), 2 (probit) or 3 (complementary log-log).

// log(F(above) - F(below)), arranged so that nothing cancels in either tail.
vector log_between(vector below, vector above, int link) {
  if (link == 1) {
    vector[rows(below)] low = exp(below);
    vector[rows(below)] high = exp(-above);
    return log((1 - low .* high) ./ ((1 + low) .* (1 + high)));
  } else if (link == 2) {
    return log(Phi(fmin(above, -below)) - Phi(fmin(below, -above)));
  } else {
    vector[rows(below)] hazard = exp(below);
    return log(-expm1(hazard - exp(fmin(above, 700)))) - hazard;
  }
}

// log F(x) where `under` is one, and log(1 - F(x)) where it is zero.
vector log_side(vector x, vector under, int link) {
  if (link == 1) return log(inv_logit((2 * under - 1) .* x));
  else if (link == 2) return log(Phi((2 * under - 1) .* x));
  else return under .* log(-expm1(-exp(x))) - (1 - under) .* exp(x);
}

// log(F(x) / (1 - F(x))).
vector log_odds_below(vector x, int link) {
  if (link == 1) return x;
  else if (link == 2) return log(Phi(x) ./ Phi(-x));
  else return log(-expm1(-exp(x))) + exp(x);
}
