array[P] vector[N] link;
mu ~ normal(mu_mean, mu_sd);
sigma ~ normal(0, sigma_sd);
for (p in 1:P) {
  z[p] ~ std_normal();
  link[p] = mu[p] + sigma[p] * z[p];
}
