parameters {
  real<lower=0, upper=1> theta;
}
model {
  2 ~ binomial(10, theta);
}
