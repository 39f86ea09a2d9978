// Functions of a two-way table. Its log probabilities are one vector, running along the rows.

// Each observed pair's place among the cells.
array[] int cell_of(array[] int x, array[] int y, int J) {
  array[size(x)] int cell;
  for (n in 1:size(x)) cell[n] = (x[n] - 1) * J + y[n];
  return cell;
}

// The density of a vector's log ratios to its first rate, when the rates are Dirichlet(shape).
// Unlike a simplex, log ratios cannot underflow when the shape is small.
real log_dirichlet(vector log_rates, real shape) {
  int K = rows(log_rates);
  return shape * sum(log_rates) + lgamma(K * shape) - K * lgamma(shape);
}

// The probability of each cell.
matrix joint_rates(vector log_p, int I, int J) {
  matrix[I, J] p;
  for (i in 1:I) p[i] = exp(segment(log_p, (i - 1) * J + 1, J))';
  return p;
}

// The probability of each column given the row.
matrix conditional_rates(vector log_p, int I, int J) {
  matrix[I, J] rates;
  for (i in 1:I) rates[i] = softmax(segment(log_p, (i - 1) * J + 1, J))';
  return rates;
}
