// The two-step task, with rewards of 0 or 1.
data {
  #include hierarchy_data.stan
  array[T] int<lower=1, upper=2> state2;
  array[T] int<lower=1, upper=2> choice2;
}
transformed data {
  array[2 * T] int chose_second;  // first stages, and then second ones
  array[T] real planning;  // how much likelier the second option seems to lead to the second state
  array[T] real repeats;  // 1 if the second option was chosen last, and -1 if the first was
  for (lane in 1:L) {
    int common_minus_rare = 0;
    for (t in first[lane]:last[lane]) {
      chose_second[t] = choice[t] - 1;
      chose_second[T + t] = choice2[t] - 1;
      planning[t] = 0.4 * ((common_minus_rare > 0) - (common_minus_rare < 0));
      repeats[t] = t == first[lane] ? 0 : 2 * choice[t - 1] - 3;
      common_minus_rare += choice[t] == state2[t] ? 1 : -1;
    }
  }
}
parameters {
  #include hierarchy_parameters.stan
}
model {
  #include hierarchy_model.stan
  vector[N] alpha = inv_logit(link[1]);
  vector[N] eligibility = inv_logit(link[2]);
  vector[N] beta = 5 * log1p_exp(link[4]);
  vector[N] by_plan = beta .* inv_logit(link[3]);
  vector[N] by_habit = beta - by_plan;
  vector[N] stick = beta .* link[5];
  vector[2 * T] lead;
  for (lane in 1:L) {
    int i = subject[lane];
    array[2] real first_value = {0, 0};
    array[2, 2] real second_value = {{0, 0}, {0, 0}};
    for (t in first[lane]:last[lane]) {
      int s = state2[t];
      real reached = second_value[s, choice2[t]];
      real error = reward[t] - reached;
      real planned = fmax(second_value[2, 1], second_value[2, 2]) - fmax(second_value[1, 1], second_value[1, 2]);
      lead[t] = by_plan[i] * planning[t] * planned + by_habit[i] * (first_value[2] - first_value[1]) + stick[i] * repeats[t];
      lead[T + t] = beta[i] * (second_value[s, 2] - second_value[s, 1]);
      first_value[choice[t]] += alpha[i] * (reached - first_value[choice[t]] + eligibility[i] * error);
      second_value[s, choice2[t]] += alpha[i] * error;
    }
  }
  chose_second ~ bernoulli_logit(lead);
}
