# The benchmark's yardstick, and the replay suite's broken library.
add_library(pbs_stand_in MODULE stand_in.cpp)
