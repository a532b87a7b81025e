repo:
  namespace: cgplugin
  api: v2.0
