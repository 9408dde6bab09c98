"""A stand-in for your dataset and model, so that the examples run with nothing to download."""

import torch


class Shapes(torch.utils.data.Dataset):
    """Each "image" is just its true boxes, which the detector gets nearly right."""

    def __len__(self):
        return 50

    def __getitem__(self, index):
        random = torch.Generator().manual_seed(index)
        corners = torch.rand(4, 2, generator=random) * 400
        boxes = torch.cat([corners, corners + 40 + torch.rand(4, 2, generator=random) * 100], dim=1)
        return boxes, {"boxes": boxes, "labels": torch.arange(4) % 3, "image_id": index}


def collate(samples):
    return tuple(map(list, zip(*samples, strict=True)))


class Detector(torch.nn.Module):
    def forward(self, images):
        return [
            {"boxes": image + 8 * image.sin(), "scores": image[:, 0].cos().abs(), "labels": torch.arange(4) % 3}
            for image in images
        ]
