// Descriptors of global memory.
#pragma once

namespace rule {

// Five extents or strides, of which -1 marks those given at run time: either all five are given, or just those.
template <int64_t... values>
struct Axes {
    static_assert(sizeof...(values) == 5, "a shape or a stride has five axes");
    static constexpr int64_t fixed[5] = {values...};

    Axes();
    template <typename... Given>
    Axes(Given...) {
        static_assert((__is_integral(Given) && ...), "extents and strides are integers");
        static_assert(among(sizeof...(Given), 5u, ((values == -1) + ... + 0u)), "give each run-time axis, or all five");
    }
};

}  // namespace rule

namespace pto {

template <int64_t... extents>
struct Shape : rule::Axes<extents...> {
    using rule::Axes<extents...>::Axes;
};

template <int64_t... strides>
struct Stride : rule::Axes<strides...> {
    using rule::Axes<strides...>::Axes;
};

template <typename T, typename ShapeType, typename StrideType, Layout layout_ = Layout::ND>
struct GlobalTensor {
    using Element = T;
    static constexpr Layout layout = layout_;
    static constexpr int64_t extent(int axis) { return ShapeType::fixed[axis]; }

    GlobalTensor();
    GlobalTensor(__gm__ T*, const ShapeType& = {}, const StrideType& = {});
    __gm__ T* data();
};

}  // namespace pto
