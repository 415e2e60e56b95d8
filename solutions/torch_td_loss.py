import torch


def torch_td_loss(
    q: torch.Tensor,
    next_q_online: torch.Tensor,
    next_q_target: torch.Tensor,
    actions: torch.Tensor,
    rewards: torch.Tensor,
    terminated: torch.Tensor,
    gamma: float,
) -> torch.Tensor:
    rows = torch.arange(len(actions))
    next_actions = next_q_online.argmax(dim=1)
    next_values = next_q_target[rows, next_actions].detach()
    targets = rewards + gamma * (1 - terminated) * next_values
    errors = q[rows, actions] - targets
    return errors.square().mean()
