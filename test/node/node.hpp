// What every test of node.h includes.
#pragma once

#include "catch.hpp"
#include "host.hpp"

using namespace node; // NOLINT(google-build-using-namespace): only tests include this
using rig::attempt;
using rig::attempt_make;
using rig::call;
using rig::GiB;
using rig::make;
using rig::MiB;
using std::to_string;
using Ids = std::vector<uint32_t>;
