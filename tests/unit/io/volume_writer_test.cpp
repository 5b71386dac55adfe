#include "pipeline/io/volume_writer.h"

#include <gmock/gmock.h>

#include <fstream>
#include <set>

#include "pipeline/io/hdf5/hdf5.h"
#include "tests/support/temporary_folder.h"

// tests/e2e reads these formats back with other people's libraries.

namespace halfturn {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::ThrowsMessage;

class VolumeWriterTest : public ::testing::Test {
 protected:
  static VolumeDescription described(int slices) {
    return {.shape = {slices, 1, 2}, .units = "1/mm", .attributes = {{"units", "ignored"}}};
  }

  fs::path path(std::string const& name) const { return folder_.path() / name; }

  void write(std::string const& name, int slices,
             IfExists if_exists = IfExists::kReplaceOurs) const {
    auto const writer = make_volume_writer(path(name), described(slices), if_exists);
    writer->write(0, slices, kVoxels.data());
    writer->commit();
  }

  std::set<std::string> listing(std::string const& name = "") const {
    std::set<std::string> names;
    for (auto const& entry : fs::directory_iterator(path(name)))
      names.insert(entry.path().filename());
    return names;
  }

  static constexpr std::array<float, 6> kVoxels{1, 2, 3, 4, 5, 6};

 private:
  testing::TemporaryFolder folder_;
};

TEST_F(VolumeWriterTest, SlicesMayComeInAnyOrder) {
  auto const writer = make_volume_writer(path("new/a.h5"), described(3));
  writer->write(1, 2, &kVoxels[2]);
  writer->write(0, 1, kVoxels.data());
  writer->commit();

  hdf5::Lock const lock;
  hdf5::Handle const file = hdf5::open_file(path("new/a.h5"));
  hdf5::Handle const data = hdf5::try_open_dataset(file.id(), "/exchange/data");
  EXPECT_THAT(hdf5::read_numbers(data.id()), ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_EQ(hdf5::text_attribute(data.id(), "units"), "1/mm");
}

TEST_F(VolumeWriterTest, AnUnfinishedVolumeGetsNoNameAndLeavesNothing) {
  for (char const* name : {"a.h5", "a.zarr", "a.tif", "slices"}) {
    auto writer = make_volume_writer(path(name), described(3));
    writer->write(0, 2, kVoxels.data());
    EXPECT_THROW(writer->write(2, 2, kVoxels.data()), Error);
    EXPECT_THAT([&] { writer->commit(); }, ThrowsMessage<Error>(HasSubstr("1 of the volume's 3")));
    EXPECT_THAT(listing(), ElementsAre(::testing::EndsWith(".partial")));
    writer.reset();
    EXPECT_THAT(listing(), IsEmpty());
  }
}

TEST_F(VolumeWriterTest, WhatAKilledWriterLeavesDoesNotOpen) {
  auto const writer = make_volume_writer(path("a.h5"), described(3));
  writer->write(0, 3, kVoxels.data());
  hdf5::Lock const lock;
  EXPECT_THROW(hdf5::open_file(path(*listing().begin())), Error);
}

TEST_F(VolumeWriterTest, OnlyOurOwnOutputIsReplaced) {
  fs::create_directory(path("theirs"));
  fs::create_directory(path("theirs.zarr"));
  for (char const* name :
       {"theirs.h5", "theirs.tiff", "theirs.zarr/.zgroup", "theirs/recon_00007.tiff"}) {
    std::ofstream(path(name)) << "precious";
  }
  for (std::string const kind : {".h5", ".tiff", ".zarr", ""}) {
    write("ours" + kind, 1);
    EXPECT_NO_THROW(write("ours" + kind, 1));
    EXPECT_THROW(write("ours" + kind, 1, IfExists::kRefuse), Error);
    EXPECT_THAT([&] { write("theirs" + kind, 1); },
                ThrowsMessage<Error>(HasSubstr("not replaced")));
  }
  EXPECT_EQ(fs::file_size(path("theirs.h5")), 8U);
}

TEST_F(VolumeWriterTest, AZarrToWhichOthersHaveAddedIsNotReplaced) {
  for (std::string const added : {"labels/pores/0", "notes.txt", "0/notes.txt", "1/.zarray"}) {
    write("a.zarr", 1);
    fs::create_directories(path("a.zarr/" + added).parent_path());
    std::ofstream(path("a.zarr/" + added)) << "precious";
    EXPECT_THAT([&] { write("a.zarr", 1); },
                ThrowsMessage<Error>(HasSubstr("holds " + added.substr(0, 1))));
    EXPECT_EQ(fs::file_size(path("a.zarr/" + added)), 8U);
    fs::remove_all(path("a.zarr"));
  }
}

TEST_F(VolumeWriterTest, AThinnerStackLeavesNoOldSlicesAndKeepsOtherFiles) {
  write("slices/", 3);
  std::ofstream(path("slices/notes.txt")) << "precious";
  write("slices", 2);
  EXPECT_THAT(listing("slices"), ElementsAre("notes.txt", "recon_00000.tiff", "recon_00001.tiff"));
}

TEST_F(VolumeWriterTest, RefusesWhatCannotBeWritten) {
  EXPECT_THAT([&] { make_volume_writer(path("a.h5"), {.compression = OutputCompression::kZstd}); },
              ThrowsMessage<Error>(HasSubstr("only a .zarr")));
  EXPECT_THAT([&] { make_volume_writer(path("a.h5"), {.dtype = DType::kUint8}); },
              ThrowsMessage<Error>(HasSubstr("value range")));
  EXPECT_THAT([&] { write("a.npy", 2); }, ThrowsMessage<Error>(HasSubstr(".npy")));
  EXPECT_THAT([&] { make_volume_writer(path("a.h5"), {.shape = {1 << 20, 1 << 20, 1 << 20}}); },
              ThrowsMessage<Error>(HasSubstr("free")));
  EXPECT_THAT(listing(), IsEmpty());
}

}  // namespace
}  // namespace halfturn
