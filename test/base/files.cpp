#include "base/files.hpp"

#include "catch.hpp"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>

namespace fs = std::filesystem;

namespace {

struct Folder {
    Folder() {
        REQUIRE(mkdtemp(path.data()));
        file = path + "/file";
    }
    ~Folder() {
        std::error_code ignored;
        fs::remove_all(path, ignored);
    }
    std::string path = fs::temp_directory_path() / "cgp-files-XXXXXX";
    std::string file;
};

} // namespace

TEST_CASE_METHOD(Folder, "a file is read up to its bound and no further") {
    cgp::replace_file(file, "12345");
    CHECK(cgp::read_input(file, 5) == "12345");
    CHECK_THROWS_WITH(cgp::read_input(file, 4), ContainsSubstring("limit of 4 bytes"));
    CHECK_THROWS_WITH(cgp::read_input("/dev/zero", 100000), ContainsSubstring("limit"));
}

TEST_CASE_METHOD(Folder, "only a file that does not exist counts as absent") {
    CHECK_FALSE(cgp::read_input_if_present(file, 9));
    CHECK_THROWS_WITH(cgp::read_input(file, 9),
                      "cannot open " + file + ": No such file or directory; check the path");
    CHECK_THROWS_WITH(cgp::read_input_if_present(path, 9), ContainsSubstring("Is a directory"));
}

TEST_CASE_METHOD(Folder, "a FIFO that nobody writes does not block, and is not replaced") {
    REQUIRE(mkfifo(file.c_str(), 0600) == 0);
    CHECK(cgp::read_input(file, 9).empty());
    CHECK_THROWS_WITH(cgp::replace_file(file, "x"), ContainsSubstring("name a plain file"));
    CHECK(fs::is_fifo(file));
}

TEST_CASE_METHOD(Folder, "a replacement has the mode asked for and leaves no other file") {
    const mode_t saved = umask(077);
    cgp::replace_file(file, "x", {.mode = 0640});
    umask(saved);
    CHECK(fs::status(file).permissions() == fs::perms(0640));
    CHECK(std::distance(fs::directory_iterator(path), {}) == 1);
}

TEST_CASE_METHOD(Folder, "a reader never sees part of a replacement") {
    const std::string contents[] = {std::string(300000, 'a'), std::string(200000, 'b')};
    cgp::replace_file(file, contents[0]);
    const pid_t writer = fork();
    REQUIRE(writer >= 0);
    if (writer == 0) {
        try {
            for (int round = 0; round < 100; ++round)
                cgp::replace_file(file, contents[round % 2], {.durable = false});
        } catch (...) {
            _exit(1);
        }
        _exit(0);
    }
    int status = 0;
    int partial = 0;
    while (waitpid(writer, &status, WNOHANG) == 0) {
        const std::string seen = cgp::read_input(file, 300000);
        partial += seen != contents[0] && seen != contents[1] ? 1 : 0;
    }
    CHECK(status == 0);
    CHECK(partial == 0);
}
