from research.segmentation.stages import main

if __name__ == "__main__":
    main()
