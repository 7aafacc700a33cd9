# The C++ tests of the model of the chip, under sanitizers. Users never need this: pypto_pro builds the model itself.
cmake_minimum_required(VERSION 3.16)
project(pypto_pro_model CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)

option(PYPTO_SANITIZE "Build with the address and undefined-behaviour sanitizers" ON)
add_compile_options(-O0 -g1 -Wall -Wextra -Werror -fwrapv -fno-strict-aliasing -ffp-contract=off)
if(PYPTO_SANITIZE)
    add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
    add_link_options(-fsanitize=address,undefined)
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS backend_cce/host/src/*.cpp tests/cpp/*.cpp)
add_executable(model_tests ${sources})
target_include_directories(model_tests PRIVATE backend_cce/include backend_cce/host/include backend_cce/host/src tests/cpp)
target_compile_definitions(model_tests PRIVATE __DAV_VEC__ __DAV_CUBE__ MODEL_REPORTS)
find_package(doctest REQUIRED)
find_package(Threads REQUIRED)
target_link_libraries(model_tests PRIVATE doctest::doctest Threads::Threads)

enable_testing()
add_test(NAME model COMMAND model_tests)
