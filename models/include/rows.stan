// Data that every model receives. Identical rows arrive once, with a weight.
int<lower=1> N;
vector<lower=0>[N] weight;
int<lower=0, upper=1> prior_only;  // leave the likelihood out
int<lower=0, upper=1> pointwise;   // compute log_lik
int<lower=0, upper=1> predictive;  // compute y_mean
int<lower=0, upper=1> simulate;    // draw y_rep
