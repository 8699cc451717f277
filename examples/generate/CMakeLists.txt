cmake_minimum_required(VERSION 3.24)
project(Generate LANGUAGES CXX)

find_package(Thunder REQUIRED COMPONENTS Runtime)
find_package(Threads REQUIRED)

add_executable(generate Main.cpp)
target_link_libraries(generate PRIVATE Thunder::Runtime Threads::Threads)
