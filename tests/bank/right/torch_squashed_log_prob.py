import math

import torch
import torch.nn.functional as F
from torch.distributions import Independent, Normal, TanhTransform


def with_softplus(mean, log_std, u):
    return (Normal(mean, log_std.exp()).log_prob(u) - 2 * (math.log(2) - u - F.softplus(-2 * u))).sum(-1)


def with_a_transform(mean, log_std, u):
    gaussian = Independent(Normal(mean, log_std.exp()), 1)
    return gaussian.log_prob(u) - TanhTransform().log_abs_det_jacobian(u, u.tanh()).sum(1)


def with_float32_absolute_values(mean, log_std, u):
    log_cosh = u.abs() + torch.log1p(torch.exp(-2 * u.abs())) - math.log(2)
    squares = (u - mean) ** 2 * torch.exp(-2 * log_std)
    return torch.sum(2 * log_cosh - squares / 2 - log_std, dim=1) - u.shape[1] * math.log(2 * math.pi) / 2


def with_cosh_in_float64(mean, log_std, u):
    return (Normal(mean, log_std.exp()).log_prob(u) + 2 * u.double().cosh().log()).sum(1)
