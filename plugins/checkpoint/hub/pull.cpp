#include "hub/pull.hpp"

#include "hub/remote.hpp"

namespace gs::checkpoint {
namespace {

using Names = std::vector<std::string>;

// Decides what the checkpoint needs, and has `obtain` see to each group of files in turn.
std::string Gather(const Listing& listing, const std::string& folder, const HubId& id,
                   bool with_weights,
                   const std::function<void(const Names&, bool are_weights)>& obtain) {
  const auto require = [&](const Names& names, bool are_weights) {
    for (const std::string& name : names) {
      if (!listing.contains(name)) Fail(GS_NOT_FOUND, "the shard ", name, " is missing");
    }
    obtain(names, are_weights);
  };
  if (const Names gguf = GgufFiles(listing, id.file); !gguf.empty()) {
    require(gguf, false);
    return StrCat(folder, '/', gguf[0]);
  }
  require(SmallFiles(listing), false);
  if (with_weights) require(WeightFiles(listing, folder), true);
  return folder;
}

std::string FromCache(const RepositoryCache& cache, const HubId& id, bool with_weights) {
  const std::string commit = cache.CommitOf(id.revision);
  const Listing listing = commit.empty() ? Listing() : cache.List(commit);
  if (listing.empty()) Fail(GS_NOT_FOUND, "it has not been downloaded");
  return Gather(listing, cache.Snapshot(commit), id, with_weights, [](const Names&, bool) {});
}

std::string FromHub(Remote& remote, const RepositoryCache& cache, const HubId& id,
                    bool with_weights, const Preview& preview) {
  const std::string commit = remote.CommitOf(id.revision);
  const Listing listing = remote.List(commit);
  const std::string folder = cache.Snapshot(commit);
  const auto obtain = [&](Names names, bool are_weights) {
    std::erase_if(names, [&](const std::string& name) {
      return HasSize(StrCat(folder, '/', name), listing.at(name));
    });
    if (are_weights && !names.empty() && preview) preview(folder);
    Names hashes;
    for (const std::string& name : names) {
      hashes.push_back(
          WithContext([&] { return remote.Fetch(commit, name, listing.at(name), cache); }, name));
    }
    // A tokenizer without its chat template would look whole.
    for (size_t i = 0; i < names.size(); ++i) cache.Link(commit, names[i], hashes[i]);
  };
  std::string path = Gather(listing, folder, id, with_weights, obtain);
  cache.SetCommit(id.revision, commit);
  return path;
}

}  // namespace

std::string Pull(Host host, const HubId& id, bool with_weights, const Preview& preview) {
  const HubEnvironment environment = ReadHubEnvironment();
  const RepositoryCache cache(environment.cache, id.repository);
  if (environment.is_offline) {
    return WithContext([&] { return FromCache(cache, id, with_weights); },
                       "HF_HUB_OFFLINE is set, and in the cache ", environment.cache);
  }
  std::string cached;
  const OwnedStatus not_cached(Guard([&] { cached = FromCache(cache, id, with_weights); }));
  Remote remote(host, environment, id.repository, !not_cached);
  try {
    return FromHub(remote, cache, id, with_weights, preview);
  } catch (const Error& error) {
    if (not_cached || error.code() == GS_CANCELLED) throw;
    host.Log(GS_LOG_WARNING, id.repository, " is taken from the cache: ", error.what());
    return cached;
  }
}

}  // namespace gs::checkpoint
