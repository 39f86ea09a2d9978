// Each row's place among the cells, which run along the rows of the table.
array[N] int cell;
for (n in 1:N) cell[n] = (x[n] - 1) * J + y[n];
