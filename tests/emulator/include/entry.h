// The symbols through which launch.py learns a kernel's parameters and calls it.
#pragma once
#include <utility>

struct __half;

namespace emu {

// Three bytes a parameter: how it is passed, NumPy's letter for its kind, and its size.
template <class Parameter>
void describe_parameter(char*& out) {
    using Target = std::remove_pointer_t<Parameter>;
    using T = std::remove_cv_t<std::conditional_t<std::is_void_v<Target>, dim3, Target>>;
    constexpr bool is_float = std::is_floating_point_v<T> || std::is_same_v<T, __half>;
    *out++ = !std::is_pointer_v<Parameter> ? 'v' : std::is_const_v<Target> ? 'r' : 'w';
    *out++ = is_float ? 'f' : std::is_integral_v<T> ? 'i' : 'V';
    *out++ = sizeof(T);
}

template <class... Parameters>
EMU_UNCHECKED void describe(void (*)(Parameters...), char* out) {
    (describe_parameter<Parameters>(out), ...);
}

template <class... Parameters, size_t... I>
EMU_UNCHECKED void unpack(void (*kernel)(Parameters...), void** values, std::index_sequence<I...>) {
    kernel(*static_cast<Parameters*>(values[I])...);
}

template <class... Parameters>
void call(void (*kernel)(Parameters...), void** values) {
    unpack(kernel, values, std::index_sequence_for<Parameters...>{});
}

}  // namespace emu
