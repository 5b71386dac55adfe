#include "server/supervisor.h"

#include <gtest/gtest.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "tests/support/temporary_folder.h"

namespace halfturn::server {
namespace {

TEST(Supervisor, AStalledEngineStarvesTheWatchdogAndABusyOneDoesNot) {
  testing::TemporaryFolder const folder;
  std::string const path = folder.path() / "notify";
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  int const listener = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0);
  ASSERT_EQ(bind(listener, reinterpret_cast<sockaddr const*>(&address), sizeof address), 0);
  setenv("NOTIFY_SOCKET", path.c_str(), 1);
  setenv("WATCHDOG_USEC", "4000000", 1);
  Supervisor supervisor;
  unsetenv("NOTIFY_SOCKET");
  std::array<char, 256> news{};
  ASSERT_GT(recv(listener, news.data(), news.size(), 0), 0);

  Instant now;
  auto const feeds = [&](std::uint64_t received, std::uint64_t accepted, std::uint64_t discarded) {
    now += std::chrono::seconds(1);
    supervisor.report({.received = received, .accepted = accepted, .discarded = {discarded}}, now);
    return recv(listener, news.data(), news.size(), 0) > 0;
  };
  EXPECT_TRUE(feeds(0, 0, 0));
  EXPECT_TRUE(feeds(0, 0, 0));
  EXPECT_TRUE(feeds(100, 90, 0));
  EXPECT_TRUE(feeds(200, 90, 100));
  EXPECT_FALSE(feeds(300, 90, 100));
  EXPECT_FALSE(feeds(400, 91, 100));
  EXPECT_TRUE(feeds(400, 100, 100));
  close(listener);
}

}  // namespace
}  // namespace halfturn::server
