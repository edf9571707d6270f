// Two rates and two options, with rewards from 0 to 1.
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
  vector[N] alpha_pos = inv_logit(link[1] + link[2] / 2);
  vector[N] alpha_neg = inv_logit(link[1] - link[2] / 2);
  vector[N] beta = 5 * log1p_exp(link[3]);
  vector[T] lead;
  for (lane in 1:L) {
    int i = subject[lane];
    array[2] real value = {0.5, 0.5};
    for (t in first[lane]:last[lane]) {
      real error = reward[t] - value[choice[t]];
      lead[t] = beta[i] * (value[2] - value[1]);
      value[choice[t]] += (error > 0 ? alpha_pos[i] : alpha_neg[i]) * error;
    }
  }
  chose_second ~ bernoulli_logit(lead);
}
