import torch


def seen(views):
    return views.arrays.hand


class Net(torch.nn.Module):
    def __init__(self, size):
        super().__init__()
        self.first, self.out = torch.nn.Linear(size, 2), torch.nn.Linear(2, 60)

    def forward(self, observation):
        out = self.out(self.first(observation))
        return out[:, :59], out[:, 59]
