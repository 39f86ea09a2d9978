// The abilities, from coordinates that are easy to sample. With the log Jacobian below, the
// posterior is the one that declaring the abilities as parameters would give.
//
// Each raw value is in units of its ability's rough posterior sd: non-centred for a newcomer,
// centred for a veteran. The one direction that moves all abilities alike, which the matches cannot
// see, is taken out and put back as the common level, which is standard normal.
real common_level(vector raw, vector precision) {
  return dot_product(raw, sqrt(precision)) / sqrt(sum(precision));
}

vector unstandardise(vector raw, real spread, vector information, int sum_to_zero) {
  vector[rows(raw)] precision = information + inv_square(spread);
  vector[rows(raw)] relative = raw ./ sqrt(precision);
  real average = 0;
  if (!sum_to_zero) average = common_level(raw, precision) * spread / sqrt(rows(raw));
  return relative + (average - mean(relative));
}

real log_jacobian_of_raw(vector raw, real spread, vector information, int sum_to_zero) {
  vector[rows(raw)] precision = information + inv_square(spread);
  real result = log(spread) + 0.5 * (log(mean(precision)) - sum(log(precision)));
  // The abilities then leave the level out, so it gets its density here.
  if (sum_to_zero) result -= 0.5 * square(common_level(raw, precision));
  return result;
}

// How far each ability follows its prior mean: wholly for a newcomer, hardly for a veteran. This
// shift does not depend on the raw values, so it leaves the Jacobian as it is.
vector drawn_towards(vector expected, real spread, vector information) {
  vector[rows(expected)] shift = expected ./ (1 + information * square(spread));
  return shift - mean(shift);
}
