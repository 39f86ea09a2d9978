int<lower=1> N;                    // rows
vector<lower=0>[N] weight;         // identical rows arrive once, with their number
int<lower=0, upper=1> prior_only;  // leave the likelihood out
int<lower=0, upper=1> pointwise;   // compute log_lik
int<lower=0, upper=1> predictive;  // compute y_mean
int<lower=0, upper=1> simulate;    // draw y_rep
