"""A 2-D convolution on the cube cores, as a matmul whose left operand pl.img2col unfolds from the image."""

import torch
import torch_npu  # noqa: F401

import pypto_pro.language as pl

C0 = 16  # the channels in 32 bytes
TILE_M, TILE_K, TILE_N = 128, 128, 64  # output positions, filter elements and output channels
Images = pl.Tensor[[pl.DYNAMIC, pl.STATIC, pl.STATIC, pl.STATIC], pl.DT_FP16, pl.NCHW]
Filters = pl.Tensor[[pl.STATIC, pl.STATIC, pl.STATIC, pl.STATIC], pl.DT_FP16, pl.NCHW]


def double_buffer(shape, dtype, memory, **options):
    return pl.make_tile_group(type=pl.TileType(shape=shape, dtype=dtype, target_memory=memory, **options), depth=2)


def next_tile(group, shape):
    tile = group.next()
    pl.set_validshape(tile, shape)
    return tile


def span(outputs, size, stride, dilation):
    """How much of one axis of the padded image this many outputs need."""
    return (outputs - 1) * stride + (size - 1) * dilation + 1


def clip(start, length, extent):
    """Of a span that may reach into the padding: its start and length in the image, and the padding on each side."""
    before, after = pl.max(-start, 0), pl.max(start + length - extent, 0)
    return start + before, length - before - after, before, after


@pl.jit
def conv2d_kernel(
    x: Images, w: Filters, y: Images, stride: pl.constexpr, padding: pl.constexpr, dilation: pl.constexpr
):
    outputs, channels, kh, kw = w.shape
    depth = kh * kw * C0
    # A patch of the output is whole rows, or a piece of one, so its positions follow one another in memory.
    patch_w = min(y.shape[3], TILE_M)
    patch_h = TILE_M // patch_w
    most_h = min(span(patch_h, kh, stride[0], dilation[0]), x.shape[2])
    most_w = min(span(patch_w, kw, stride[1], dilation[1]), x.shape[3])

    with pl.section_cube():
        maps = double_buffer([1, 1, most_h, most_w, C0], pl.DT_FP16, pl.MemorySpace.Mat, layout=pl.NC1HWC0)
        filters = double_buffer([kh * kw, TILE_N // 16, 16, C0], pl.DT_FP16, pl.MemorySpace.Mat, layout=pl.FRACTAL_Z)
        lefts = double_buffer([TILE_M, TILE_K], pl.DT_FP16, pl.MemorySpace.Left, compact=1)
        rights = double_buffer([TILE_K, TILE_N], pl.DT_FP16, pl.MemorySpace.Right, compact=1)
        accs = double_buffer([TILE_M, TILE_N], pl.DT_FP32, pl.MemorySpace.Acc, compact=1)

        down = (y.shape[2] + patch_h - 1) // patch_h
        across = (y.shape[3] + patch_w - 1) // patch_w
        for job in pl.range(pl.get_block_idx(), y.shape[0] * down * across, pl.get_block_num()):
            image = job // (down * across)
            row, column = job // across % down * patch_h, job % across * patch_w
            rows, columns = pl.min(patch_h, y.shape[2] - row), pl.min(patch_w, y.shape[3] - column)
            needed_h, needed_w = span(rows, kh, stride[0], dilation[0]), span(columns, kw, stride[1], dilation[1])
            first_h, height, top, bottom = clip(row * stride[0] - padding[0], needed_h, x.shape[2])
            first_w, width, before, after = clip(column * stride[1] - padding[1], needed_w, x.shape[3])
            windows = pl.Img2ColConfig(
                kernel=[kh, kw], stride=stride, dilation=dilation, padding=[top, bottom, before, after]
            )

            for output in pl.range(0, outputs, TILE_N):
                m, n = rows * columns, pl.min(TILE_N, outputs - output)
                acc = next_tile(accs, [m, n])
                for channel in pl.range(0, channels, C0):
                    # Both loads fill the channels past the last with zeros.
                    patch, weights = next_tile(maps, [1, 1, height, width, C0]), filters.next()
                    pl.load(patch, x, [image, channel, first_h, first_w])
                    pl.load(weights, w, [output, channel, 0, 0])
                    for start in pl.range(0, depth, TILE_K):
                        k = pl.min(TILE_K, depth - start)
                        left, right = next_tile(lefts, [m, k]), next_tile(rights, [k, n])
                        pl.img2col(left, patch, config=windows, pos_m=0, pos_k=start)
                        pl.move(right, weights, [start, 0])
                        if channel == 0 and start == 0:
                            pl.matmul(acc, left, right)
                        else:
                            pl.matmul_acc(acc, acc, left, right)
                pl.store(y, acc, [image, output, row, column])


def conv2d(x, w, stride=(1, 1), padding=(0, 0), dilation=(1, 1), blocks=8):
    size = []
    for axis in (0, 1):
        window = span(1, w.shape[2 + axis], stride[axis], dilation[axis])
        if padding[axis] >= window:
            raise ValueError("every window must touch the image, so the padding must be less than the dilated filter")
        size.append((x.shape[2 + axis] + 2 * padding[axis] - window) // stride[axis] + 1)
    y = torch.empty(x.shape[0], w.shape[0], *size, dtype=torch.float16, device=x.device)
    conv2d_kernel[None, blocks](x, w, y, stride=stride, padding=padding, dilation=dilation)
    return y


SHAPES = {"x": (2, 20, 37, 29), "w": (70, 20, 3, 5), "y": (2, 70, 19, 27)}
CONSTEXPRS = {"stride": (2, 1), "padding": (2, 3), "dilation": (2, 2)}


def main():
    torch.manual_seed(0)
    x = torch.randn(SHAPES["x"], dtype=torch.float16, device="npu:0")
    w = torch.randn(SHAPES["w"], dtype=torch.float16, device="npu:0")

    y = conv2d(x, w, **CONSTEXPRS)

    expected = torch.nn.functional.conv2d(x.cpu().float(), w.cpu().float(), **CONSTEXPRS)
    torch.testing.assert_close(y.cpu(), expected.half(), rtol=1e-3, atol=1e-4)
    print("conv2d matches torch")


if __name__ == "__main__":
    main()
