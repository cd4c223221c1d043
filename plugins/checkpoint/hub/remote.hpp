// One repository on the hub.
#pragma once

#include <string>

#include "hub/http.hpp"
#include "hub/listing.hpp"
#include "hub/repository_cache.hpp"

namespace gs::checkpoint {

class Remote {
 public:
  // One that is in a hurry has the cache to fall back on, and so asks for lists only once.
  Remote(Host host, const HubEnvironment& environment, std::string repository, bool is_in_a_hurry);

  std::string CommitOf(const std::string& revision);
  Listing List(const std::string& commit);

  // Makes sure that the cache has the file's blob, and returns its hash.
  std::string Fetch(const std::string& commit, const std::string& name, size_t size,
                    const RepositoryCache& cache);

 private:
  Reply Get(const std::string& url, std::string& body);
  std::string HashOf(const std::string& url, const std::string& commit, size_t size);
  void Download(const std::string& url, const std::string& name, const std::string& blob,
                size_t size);
  std::string ApiUrl(const std::string& rest) const;
  [[noreturn]] void Explain(const Reply& reply) const;

  Host host_;
  const HubEnvironment& environment_;
  std::string repository_;
  bool is_in_a_hurry_;
  HttpClient http_;
};

}  // namespace gs::checkpoint
