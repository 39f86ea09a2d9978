// What follows from log_p. The likelihood is of both variables; predictions are of the second
// given the first.
matrix[I, J] p;
matrix[I, J] conditional;
for (i in 1:I) {
  p[i] = exp(segment(log_p, (i - 1) * J + 1, J))';
  conditional[i] = softmax(segment(log_p, (i - 1) * J + 1, J))';
}
vector[I] first = p * rep_vector(1, J);
vector[J] second = p' * rep_vector(1, I);
vector[pointwise * N] log_lik;
matrix[predictive * N, J] y_mean;
vector[simulate * N] y_rep;
if (pointwise) log_lik = log_p[cell];
if (predictive) y_mean = conditional[x];
if (simulate) for (n in 1:N) y_rep[n] = categorical_rng(conditional[x[n]]');
