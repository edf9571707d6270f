// Fictitious updates of two options, with rewards from 0 to 1.
data {
  #include hierarchy_data.stan
}
transformed data {
  array[T] int chose_second;
  for (t in 1:T) chose_second[t] = choice[t] - 1;
}
parameters {
  #include hierarchy_parameters.stan
}
model {
  #include hierarchy_model.stan
  vector[N] alpha = inv_logit(link[1]);
  vector[N] beta = 5 * log1p_exp(link[2]);
  vector[T] lead;
  for (lane in 1:L) {
    int i = subject[lane];
    array[2] real value = {0.5, 0.5};
    for (t in first[lane]:last[lane]) {
      int c = choice[t];
      lead[t] = beta[i] * (value[2] - value[1]);
      value[c] += alpha[i] * (reward[t] - value[c]);
      value[3 - c] += alpha[i] * (1 - reward[t] - value[3 - c]);
    }
  }
  chose_second ~ bernoulli_logit(lead);
}
