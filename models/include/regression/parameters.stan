vector<lower=theta_prior[:, 5], upper=theta_prior[:, 6]>[P] theta;
vector<lower=spread_prior[:, 5], upper=spread_prior[:, 6]>[Q] spread;
vector<lower=0, upper=1>[R] partial;  // partial correlations, mapped to (0, 1)
vector[U] standard_effect;
