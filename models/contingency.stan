// A two-way table with a fixed grand total.
//   x ~ categorical(first),  y ~ categorical(conditional[x]),  Dirichlet priors on both
// Under independence all rows share one set of conditional rates.
functions {
  // The Dirichlet density of log ratios to the first rate. Unlike a simplex, these cannot
  // underflow when the shape is small.
  real log_dirichlet(vector log_rates, int count, real shape) {
    return shape * sum(log_rates) + lgamma(count * shape) - count * lgamma(shape);
  }
}
data {
#include rows.stan
#include two_way/data.stan
  int<lower=1, upper=I> R;  // sets of conditional rates: I, or 1 under independence
  real<lower=0> first_concentration;
  real<lower=0> second_concentration;
  int<lower=0, upper=1> rated;     // compute kappa
  matrix[rated * I, J] distance;   // how far two ratings disagree, from 0 to 1
}
transformed data {
#include two_way/cells.stan
}
parameters {
  vector[I - 1] first_ratio;
  array[R] vector[J - 1] second_ratio;
}
transformed parameters {
  vector[I] log_first = log_softmax(append_row(0, first_ratio));
  array[R] vector[J] log_second;
  vector[I * J] log_p;
  for (r in 1:R) log_second[r] = log_softmax(append_row(0, second_ratio[r]));
  for (i in 1:I) log_p[((i - 1) * J + 1):(i * J)] = log_first[i] + log_second[min(i, R)];
}
model {
  target += log_dirichlet(log_first, I, first_concentration);
  for (r in 1:R) target += log_dirichlet(log_second[r], J, second_concentration);
  if (!prior_only) target += dot_product(weight, log_p[cell]);
}
generated quantities {
#include two_way/outputs.stan
  vector[rated] kappa;
  vector[rated] agreement;
  vector[rated] chance;
  if (rated) {
    real observed = sum(distance .* p);
    real expected = dot_product(first, distance * second);
    kappa[1] = 1 - observed / expected;
    agreement[1] = 1 - observed;
    chance[1] = 1 - expected;
  }
}
