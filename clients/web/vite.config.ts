import { readdirSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import { defineConfig, type Plugin } from "vite";

/** Puts the licences of the bundled packages at /licenses.txt. */
function licenses(): Plugin {
  return {
    name: "licenses",
    generateBundle() {
      const lock = JSON.parse(readFileSync("package-lock.json", "utf8")) as {
        packages: Record<string, { dev?: boolean; license?: string }>;
      };
      const notices = Object.entries(lock.packages)
        .filter(([folder, { dev }]) => folder && !dev)
        .map(([folder, { license }]) => {
          const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
          const text = file ? readFileSync(`${folder}/${file}`, "utf8") : "";
          return `${folder.replace("node_modules/", "")}: ${license ?? ""}\n\n${text}`;
        });
      this.emitFile({ type: "asset", fileName: "licenses.txt", source: notices.join("\n\n") });
    },
  };
}

export default defineConfig({
  base: "./",
  plugins: [licenses()],
  resolve: {
    preserveSymlinks: true, // node_modules is a link into the user's cache.
    alias: [{ find: /^@api\/(.*)/, replacement: resolve("generated/halfturn/v1/$1_pb.ts") }],
  },
  build: { target: "es2022", reportCompressedSize: false, chunkSizeWarningLimit: 1000 },
  server: { proxy: { "/rpc": { target: "ws://127.0.0.1:7181", ws: true } } },
});
