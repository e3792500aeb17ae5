# Draftline on a Ray cluster: `serve deploy deploy/serve.yaml`. See docs/deployment.md.
# Every node needs Draftline with its ray extra, and DRAFTLINE_TOKEN in the environment that Ray was started in.
proxy_location: EveryNode

http_options:
  host: 0.0.0.0
  port: 10086

logging_config:
  enable_access_log: false

applications:
  - name: draftline
    route_prefix: /
    import_path: draftline:build_ray_app
    args:
      # Those of `draftline serve`.
      flags: --replicas 2-64 --threads 1
