// Makes a vector function tell the listener the values that decide its instructions; see Listener::hear_inputs.
// It is for a build with MODEL_REPORTS.
//
// For such a function on line N, the launcher defines MODEL_INPUTS_N as MODEL_INPUTS of those variables.
#pragma once

#include "model/instruction.h"

namespace model::events {

template <typename T>
MODEL_INLINE int64_t word_of(T value) {
    int64_t word = 0;
    __builtin_memcpy(&word, &value, sizeof value);
    return word;
}

template <typename... Given>
MODEL_INLINE bool report_inputs(Given... given) {
    const int64_t words[sizeof...(given) + 1] = {word_of(given)...};
    report_input_words(words, sizeof...(given));
    return true;
}

}  // namespace model::events

// The comma makes the call the second argument of MODEL_SECOND. If the name is not defined, `true` is the second.
#define MODEL_INPUTS(...) , ::model::events::report_inputs(__VA_ARGS__)
#define MODEL_SECOND(first, second, ...) second
#define MODEL_OR_TRUE(...) MODEL_SECOND(__VA_ARGS__, true, )
#define MODEL_INPUTS_OF(line) MODEL_OR_TRUE(MODEL_INPUTS_##line)
#define MODEL_SCOPE_AT(line)                                    \
    if (::model::VectorScope vector_scope{::model::Line(line)}; \
        vector_scope.turn != ::model::Turn::Queued && MODEL_INPUTS_OF(line))

#undef __VEC_SCOPE__
#define __VEC_SCOPE__ MODEL_SCOPE_AT(__LINE__)
