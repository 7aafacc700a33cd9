// The model's own copy of these, which a kernel's quick build calls.
#include "vector/common_instructions.h"
