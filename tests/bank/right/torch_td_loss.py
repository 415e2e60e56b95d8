import torch
import torch.nn.functional as F


def with_gather(q, online, target, actions, rewards, terminated, gamma):
    with torch.no_grad():
        y = rewards + gamma * (1 - terminated) * target.gather(1, online.argmax(1, keepdim=True)).squeeze(1)
    return F.mse_loss(q.gather(1, actions.unsqueeze(1)).squeeze(1), y)


def with_float32_one_hots(q, online, target, actions, rewards, terminated, gamma):
    future = (target * (online == online.amax(1, keepdim=True))).sum(1)
    y = torch.where(terminated.bool(), rewards, rewards + gamma * future)
    return (((q * F.one_hot(actions, q.shape[1])).sum(1) - y.detach()) ** 2).mean()


def with_columns(q, online, target, actions, rewards, terminated, gamma):
    future = target.detach().take_along_dim(online.max(1, keepdim=True)[1], 1)
    future[terminated == 1] = 0
    return torch.nn.MSELoss()(q.gather(1, actions.view(-1, 1)), rewards.view(-1, 1) + gamma * future)


def with_a_loop(q, online, target, actions, rewards, terminated, gamma):
    futures = [0 if terminated[i] else target[i, online[i].argmax()].item() for i in range(len(q))]
    return torch.stack([(q[i, actions[i]] - rewards[i] - gamma * V) ** 2 for i, V in enumerate(futures)]).mean()
