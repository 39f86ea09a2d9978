// A two-way table, as one row for each cell that holds anybody.
#include rows.stan
int<lower=2> I;
int<lower=2> J;
array[N] int<lower=1, upper=I> x;  // the first variable
array[N] int<lower=1, upper=J> y;  // the second
