import math

import torch


def torch_squashed_log_prob(mean: torch.Tensor, log_std: torch.Tensor, u: torch.Tensor) -> torch.Tensor:
    z = (u - mean) / log_std.exp()
    gaussian = -z.square() / 2 - log_std - math.log(math.tau) / 2
    log_slope = math.log(4) - 2 * torch.logaddexp(u, -u)
    return (gaussian - log_slope).sum(dim=1)
